"""Facts hidden in long text: the longest context in which a model still finds them."""
