"""The `pf-localization` command. Heavy imports wait inside the commands, so that help is quick."""
