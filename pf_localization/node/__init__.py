"""The localization node. Start reading at lifecycle.py, then wiring.py."""
