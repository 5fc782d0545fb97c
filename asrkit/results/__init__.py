"""From archives to scores, pictures, descriptions and files for other tools."""
