"""What a subject does through its `World`: the store, subscriptions, decisions and effects."""
