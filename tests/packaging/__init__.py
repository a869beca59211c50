"""Setting up, installing, and the build for aarch64."""
