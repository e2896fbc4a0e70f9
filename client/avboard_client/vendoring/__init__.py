"""Fills a bundle's packages/ with what requirements.txt asks for and the runtime lacks."""
