"""Plain data that every part of Clave shares."""
