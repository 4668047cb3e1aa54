"""The benchmarks behind the pages on performance and limits. Run them with `make bench`."""
