"""The questions that fewrun answers. Each analysis asks a runner for outputs and returns a Result."""
