"""What a second replica adds, and how long a hand-over takes."""
