"""The methods of `Centre`, grouped by who calls them."""
