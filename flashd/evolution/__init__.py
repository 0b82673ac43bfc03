"""One GP instance: creation, variation, selection and sampling."""
