"""From the bytes of a list or a watch to cached objects, as cheaply as possible."""
