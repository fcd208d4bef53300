"""The file formats of recordings, each read as a stream and as far as it goes."""
