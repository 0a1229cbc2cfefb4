//! What the analysis knows of libraries' classes and methods by their names.

fn starts_with_any(name: &str, prefixes: &str) -> bool {
    prefixes.split(' ').any(|it| name.starts_with(it))
}

pub fn is_any(name: &str, names: &str) -> bool {
    names.split(' ').any(|it| it == name)
}

fn is_in(class: &str, package: &str, names: &str) -> bool {
    (class.strip_prefix(package)).is_some_and(|it| is_any(it, names))
}

/// Whether its subtypes do little but hold objects.
pub fn is_container_root(class: &str) -> bool {
    let roots = "Map Map$Entry Dictionary Iterator Enumeration Spliterator Optional \
                 stream/BaseStream";
    class == "java/lang/Iterable" || is_in(class, "java/util/", roots)
}

pub fn is_mirror(class: &str) -> bool {
    let members = "Method Constructor Field Executable Member AccessibleObject AnnotatedElement \
                   GenericDeclaration RecordComponent";
    class == "java/lang/Class"
        || is_in(class, "java/lang/reflect/", members)
        || is_in(class, "java/lang/invoke/", "MethodHandle VarHandle")
        || class.starts_with("java/") && class.ends_with("FieldUpdater")
}

/// Whether its objects neither change nor hold any of the project's.
pub fn is_value(class: &str) -> bool {
    let core = "String Boolean Byte Character Short Integer Long Float Double Void Package Module \
                StackTraceElement";
    is_in(class, "java/lang/", core)
        || is_in(class, "java/util/", "Locale UUID Currency regex/Pattern")
        || is_in(
            class,
            "java/",
            "io/File net/URI net/URL nio/charset/Charset",
        )
        || starts_with_any(
            class,
            "java/math/ java/time/ java/nio/file/Path java/nio/file/attribute/",
        )
}

/// Whether its objects may change, but never hold any of the project's.
pub fn is_leaf(class: &str) -> bool {
    let streams = "ByteArrayInputStream ByteArrayOutputStream CharArrayReader CharArrayWriter \
                   StringReader StringWriter FileInputStream FileOutputStream FileReader \
                   FileWriter RandomAccessFile";
    let helpers = "Date Random BitSet StringTokenizer zip/CRC32 zip/Adler32 regex/Matcher \
                   concurrent/CountDownLatch concurrent/atomic/AtomicBoolean \
                   concurrent/atomic/AtomicInteger concurrent/atomic/AtomicLong";
    is_in(class, "java/lang/", "StringBuilder StringBuffer")
        || is_in(class, "java/io/", streams)
        || is_in(class, "java/util/", helpers)
        || is_in(
            class,
            "java/",
            "sql/Date sql/Time sql/Timestamp text/ParsePosition",
        )
        || class.starts_with("java/nio/") && class.ends_with("Buffer")
}

/// Whether so many classes have it that it says nothing of an object.
pub fn is_broad(class: &str) -> bool {
    is_marker(class) || is_in(class, "java/lang/", "Object Comparable")
}

/// Whether it is one of the interfaces that arrays and most collections have.
pub fn is_marker(class: &str) -> bool {
    is_any(class, "java/lang/Cloneable java/io/Serializable")
}

/// Whether it turns what it is given into text, and keeps only that.
pub fn is_text_sink(class: &str) -> bool {
    is_in(
        class,
        "java/lang/",
        "String StringBuilder StringBuffer AssertionError",
    ) || is_in(class, "java/io/", "PrintStream PrintWriter Console")
        || starts_with_any(class, "java/util/logging/Logger java/lang/System$Logger")
}

/// Whether a library is known to use objects only through their types and `Object`'s methods.
pub fn is_plain_library(class: &str) -> bool {
    let packages = "junit/ org/junit/ org/opentest4j/ org/testng/ org/hamcrest/ org/assertj/ \
                    org/mockito/ org/easymock/ org/slf4j/ org/apache/logging/ org/apache/log4j/ \
                    org/apache/commons/logging/ com/google/common/ kotlin/ scala/";
    starts_with_any(class, packages)
}

/// Whether a method of the JDK throws only if it is misused.
pub fn is_safe(class: &str, name: &str, descriptor: &str, is_container: bool) -> bool {
    let takes_index = descriptor.starts_with("(I");
    match class.strip_prefix("java/").unwrap_or_default() {
        _ if is_any(name, "toString hashCode equals getClass") => true,
        _ if is_container => {
            let names = "<init> add addAll addFirst addLast offer push put putAll putIfAbsent \
                         merge get getOrDefault remove clear size isEmpty computeIfAbsent of \
 iterator hasNext keySet values entrySet forEach stream";
            name.starts_with("contains")
                || is_any(name, "next getKey getValue")
                || is_any(name, names) && !takes_index && descriptor != "()Ljava/lang/Object;"
        }
        "lang/Object" | "lang/Enum" | "lang/Record" | "lang/Number" => name != "valueOf",
        "lang/Math" => !name.ends_with("Exact") && !name.starts_with("floor"),
        "lang/StringBuilder" | "lang/StringBuffer" => is_any(name, "<init> append length"),
        "lang/String" => {
            let names = "length isEmpty isBlank valueOf concat trim strip toUpperCase toLowerCase \
                         startsWith endsWith contains indexOf equalsIgnoreCase replace format join";
            is_any(name, names)
        }
        "util/logging/Logger" => true,
        time if time.starts_with("time/") => name == "now",
        "lang/System" => is_any(name, "nanoTime currentTimeMillis"),
        "io/PrintStream" | "io/PrintWriter" => is_any(name, "print println printf flush"),
        other if other.starts_with("util/concurrent/atomic/") => !other.ends_with("Array"),
        _ => {
            let is_boxing = name == "valueOf" && !descriptor.starts_with("(L");
            class.starts_with("java/lang/")
                && (is_boxing || name.ends_with("Value") || is_any(name, "sum min max compare"))
        }
    }
}

/// Whether a method may keep its arguments in its receiver, or change it.
pub fn changes_receiver(class: &str, name: &str, is_container: bool) -> bool {
    let mutators = "<init> add put set offer push insert compute merge replace transfer accept";
    let queries = "get is has to length compare read find";
    match is_container {
        true => starts_with_any(name, mutators),
        false if starts_with_any(class, "java/util/function/ java/util/Comparator") => false,
        false => starts_with_any(name, "getAnd compareAnd") || !starts_with_any(name, queries),
    }
}

/// Whether a method puts what it can see into the arrays or collections that it is given.
pub fn fills_argument(name: &str, is_static: bool) -> bool {
    let statics = "addAll fill copy replaceAll setAll parallelSetAll";
    is_any(name, "toArray drainTo copyInto") || is_static && is_any(name, statics)
}

/// Whether a static method returns a view or a copy of its first argument.
pub fn returns_argument(class: &str, name: &str) -> bool {
    match class {
        "java/util/Collections" => starts_with_any(
            name,
            "unmodifiable synchronized checked newSetFromMap enumeration asLifo",
        ),
        "java/util/Objects" => name == "requireNonNull",
        _ => false,
    }
}

/// Whether a static method may keep its arguments for other methods of its class.
pub fn registers(class: &str, name: &str) -> bool {
    let is_utility = is_in(
        class,
        "java/",
        "util/Arrays util/Collections nio/file/Files",
    );
    !is_utility && starts_with_any(name, "set register add install")
}

/// Which objects a method of the JDK's collections compares or hashes.
pub enum Compared {
    Nothing,
    /// Its first argument, or what that holds.
    Key,
    /// Every second argument.
    Keys,
    /// What it holds, and only by `compareTo`.
    Order,
    Everything,
}

pub fn compared(class: &str, name: &str, is_container: bool) -> Compared {
    let everything = "sort sorted parallelSort min max distinct collect binarySearch frequency \
                      disjoint retainAll removeAll compare mismatch";
    let by_key = "contains indexOf lastIndexOf remove get put compute merge replace floor ceiling \
                  higher lower head tail sub search";
    let is_sequence = [
        "List", "Deque", "Vector", "Stack", "Stream", "Optional", "Iterator",
    ]
    .iter()
    .any(|it| class.ends_with(it));
    match () {
        () if !class.starts_with("java/util/") => Compared::Nothing,
        () if is_any(name, everything) || class == "java/util/Comparator" => Compared::Everything,
        () if class.contains("Priority") => Compared::Everything,
        () if class == "java/util/Collections" && is_any(name, "addAll replaceAll") => {
            Compared::Everything
        }
        () if !is_container => Compared::Nothing,
        () if class.ends_with("Queue") && is_any(name, "poll take") => Compared::Order,
        () if class == "java/util/Map" && name == "of" => Compared::Keys,
        () if starts_with_any(name, by_key) => Compared::Key,
        () if is_sequence => Compared::Nothing,
        () if starts_with_any(name, "of copyOf <init>") => Compared::Everything,
        () => Compared::Key,
    }
}

/// Whether a class that extends it inherits no field that could hold an object.
pub fn is_stateless(class: &str) -> bool {
    is_in(class, "java/lang/", "Enum Record Number") || class.starts_with("junit/")
}
