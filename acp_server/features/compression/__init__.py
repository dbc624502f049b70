"""What goes into the model's context besides the conversation itself."""
