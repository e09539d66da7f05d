"""Tasks on real servers, which a model plays directly and through toolsift."""
