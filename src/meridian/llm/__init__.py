"""The model back ends of the built-in worker. `connect.connect` turns a model's name into a `types.Model`."""
