"""From records to `FragmentCalls`. Only a decoder knows what its chemistry does to a cytosine."""
