"""Does a file of data obey these laws?"""
