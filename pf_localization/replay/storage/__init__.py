"""The files of a recording, each read as a stream and as far as it goes."""
