"""Readers and writers of annotation formats, a module each."""
