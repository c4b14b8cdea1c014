"""What a worker writes of its model, and how a model is rolled back."""
