"""How a notebook holds a run, shows it and publishes it. Only measuring and publishing write outside a scratch folder."""
