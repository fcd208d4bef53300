"""What starts the node and runs beside it: launch support, isolation, the demo, simulators."""
