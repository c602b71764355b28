def new_plugin(): pass
