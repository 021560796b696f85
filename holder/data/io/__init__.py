"""Files on disk and on the network: the cache, downloads, archives and low-level formats."""
