SELECT sum(cents) FROM invoices;
