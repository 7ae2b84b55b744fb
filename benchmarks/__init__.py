"""Speed and accuracy beside other tools. Each module runs as `python -m benchmarks.NAME`."""
