"""The incidents, a module for each subject. catalogue.load() finds every module here."""
