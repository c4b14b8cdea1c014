"""Every way in which a model changes: learning, unlearning, ageing and merging."""
