"""The subcommands of `waitlist study`."""
