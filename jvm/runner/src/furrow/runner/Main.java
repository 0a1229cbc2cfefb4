package furrow.runner;

final class Main {}
