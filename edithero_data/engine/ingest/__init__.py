"""From a folder of models to hosts and a part library."""
