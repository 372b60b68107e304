cmake_minimum_required(VERSION 3.16)
project(${name} CXX)

find_package(OpenCL REQUIRED)
set(weights "$${CMAKE_CURRENT_SOURCE_DIR}/${name}.weights")

add_library(${name} ${name}.cpp)
target_compile_features(${name} PUBLIC cxx_std_17)
target_compile_definitions(${name} PRIVATE "${name}_WEIGHTS=\"$${weights}\"")
target_include_directories(${name} PUBLIC "$${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(${name} PRIVATE OpenCL::OpenCL)
set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)

# Left out of a larger project, which may add several models.
if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  add_executable(run run.cpp)
  target_link_libraries(run PRIVATE ${name})
endif()
