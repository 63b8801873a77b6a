"""The routes. Those of an annotator, and those of the owner, lie under a link with their token.

Whatever touches the campaign runs on the event loop, one request at a time, and needs no lock.
"""
