"""A graft now, or waiting for a later one: learning life after transplant, and the days gained."""
