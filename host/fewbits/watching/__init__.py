"""`watch`: following boards whose applications choose for themselves."""
