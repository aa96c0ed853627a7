"""How much the sites differ in each feature, before and after ComBat."""
