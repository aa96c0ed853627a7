"""Why a model gave a patient their score. All of it is made and kept at the site."""
