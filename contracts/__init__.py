"""The nouns that the other folders share. Private, like all of faultlab but `faultlab.api`."""
