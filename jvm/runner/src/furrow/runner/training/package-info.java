/** Typical tests, run once to find the classes that belong in a class data archive. */
package furrow.runner.training;
