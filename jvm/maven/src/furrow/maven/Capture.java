package furrow.maven;

final class Capture {}
