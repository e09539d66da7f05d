"""A result and a budget in, an envelope out; paging and look-up."""
