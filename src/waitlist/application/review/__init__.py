"""The team's views. `worklists` has their columns, and `views` fetches what each needs."""
