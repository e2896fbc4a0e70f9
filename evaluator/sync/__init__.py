"""SyncNet (Chung and Zisserman, 2016): how well a face moves with a voice, and at which offset."""
