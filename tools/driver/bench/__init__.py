"""`clave bench`: one operator, through the whole compiler."""
