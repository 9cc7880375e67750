<?php
// Counts a visitor's requests. Only php.ini says that sessions live in a Redis-compatible server.

session_start();
if (isset($_GET['logout'])) {
    session_destroy();
    exit('bye');
}
$_SESSION['visits'] = ($_SESSION['visits'] ?? 0) + 1;
echo $_SESSION['visits'];
