"""All that knows PyPTO's internals. The rest of the worker uses it through `api.Adapter`."""
