"""What is made of the calls. Each output is a `Sink`."""
