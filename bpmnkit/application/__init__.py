"""Where an application meets the engine: its handlers and their options, its transactions, and asyncio."""
