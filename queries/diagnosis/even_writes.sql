-- The stalls in which only writes waited, each for about as long, and for at least a second.
SELECT * FROM stalls WHERE waited_for = 'writes' AND worst_ms >= 1000;
