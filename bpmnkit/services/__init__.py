"""The services of an engine, each a thin layer of verbs over the store."""
