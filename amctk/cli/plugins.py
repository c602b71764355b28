def plugins(): pass
