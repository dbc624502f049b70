check:
	@echo checked
