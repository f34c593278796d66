"""Playing a model unattended: once, or along every path that can be found."""
