"""What a job trains on: its options, and its rows as the learners see them."""
