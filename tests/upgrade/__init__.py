"""`make upgrade-test`: the last release stores state, and this commit takes over from it."""
