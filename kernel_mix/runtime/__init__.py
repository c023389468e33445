"""What every layer needs of the machine: threads, memory, compilation and optional packages."""
